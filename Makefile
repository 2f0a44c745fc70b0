CLAUDE_VERSION := 2.1.328
OTHER_VERSIONS := 2.1.305 2.1.358
CLAUDE_DIR     := $(CURDIR)/.tools/claude
PINNED_CLAUDE  := $(CLAUDE_DIR)/node_modules/.bin/claude
CLAUDE_STAMP   := .tools/claude/installed-$(CLAUDE_VERSION)
AXE_VERSION    := 4.14.1
AXE_STAMP      := .tools/axe/installed-$(AXE_VERSION)

# `make run` uses your own claude if you have one. Tests always use the pinned one.
OWN_CLAUDE := $(or $(OPENSTATION_CLAUDE),$(shell command -v claude))
PINNED     := OPENSTATION_CLAUDE='$(PINNED_CLAUDE)'

.PHONY: help build run demo test test-all test-slow test-versions test-compose axe lint generate chaos bench release

help: ## List the targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' Makefile

build: ## Build every binary into bin/
	go build -o bin/ ./cmd/...

run: $(if $(OWN_CLAUDE),,$(CLAUDE_STAMP)) ## Open the notes agent
	@echo "Building bin/openstation" >&2
	@go build -o bin/ ./cmd/openstation
	@OPENSTATION_CLAUDE='$(or $(OWN_CLAUDE),$(PINNED_CLAUDE))' bin/openstation examples/notes-agent dev --offline-if-needed

demo: $(if $(OWN_CLAUDE),,$(CLAUDE_STAMP)) ## Show the web console on a few offline turns (needs no account)
	@echo "Building bin/demo" >&2
	@go build -o bin/ ./internal/demo
	@OPENSTATION_CLAUDE='$(or $(OWN_CLAUDE),$(PINNED_CLAUDE))' exec bin/demo examples/notes-agent

# The run id lets the packages of one run share their binaries. Without GORACE,
# the race detector sleeps for a second after each package. `make lint` runs vet.
GO_TEST := $(PINNED) OPENSTATION_TEST_RUN_ID="$$$$-$$(date +%s)" GORACE=atexit_sleep_ms=0 go test -vet=off -count=1

# Most tests wait for other processes, so more of them run at once than there are cores.
# The race detector makes them need more CPU, so fewer run at once with it.
test: $(CLAUDE_STAMP) ## Run the fast tests, on the real claude (RACE=1 adds the race detector)
	$(GO_TEST) $(if $(RACE),-race -p 2,-p 3) -parallel 4 -timeout 30m work

test-all: ## Run every test, with the race detector, and the other claude versions
	$(MAKE) test RACE=1
	$(MAKE) test-slow
	$(MAKE) test-versions

test-slow: $(CLAUDE_STAMP) axe ## Run only the tests in *_slow_test.go files
	$(GO_TEST) -race -p 2 -parallel 3 -timeout 30m -tags slow -run "$$(scripts/slow-tests pattern)" $$(scripts/slow-tests packages)

# These tests pin down how claude behaves. `make test` runs them on the pinned version.
CONTRACT_PACKAGES := ./internal/gate ./services/executor/...
CONTRACT_TESTS    := Version|Steering|RestOfAnAction|Whole|Outage|RejectedMessage|NoLongerFits|Hooks|Weekly|ClaudeEnforces|ClaudeDrops|AConversationRuns|StopEndsTheTool|Attachments|CannotResume|DeniedWithoutAsking|ACompoundCommand|CannotCheck|ManagedSettings|CostComes|CostReplaces|BudgetForOne|KilledTurn|MCPServer|EveryLogin|NotProxied|ToolsToken|NetworkLimits|RefusedPath|ACommandMayRun|AFutureClaude|TurnFile|OnceASession|Record|ReminderTools|Parked

test-versions: $(OTHER_VERSIONS:%=.tools/claude-%/installed) ## Test the oldest and newest supported claude
	@for version in $(OTHER_VERSIONS); do \
		echo "Testing claude $$version" >&2; \
		OPENSTATION_CLAUDE="$(CURDIR)/.tools/claude-$$version/node_modules/.bin/claude" \
			go test -count=1 -timeout 20m -tags slow -run '$(CONTRACT_TESTS)' $(CONTRACT_PACKAGES) || exit; \
	done

test-compose: ## Build and run the compose stack on your Docker engine
	go test -vet=off -count=1 -timeout 60m -v -tags compose ./e2e/compose

axe: $(AXE_STAMP) ## Install axe-core, the accessibility checker of the browser tests

lint: ## Lint and vet the code, the protobuf files and the deployment
	scripts/lint

generate: ## Regenerate proto/
	"$$(scripts/tool buf)" generate

chaos: $(CLAUDE_STAMP) ## Send 20,000 messages through 400 random faults (SEED=n repeats a run, MESSAGES=n sizes it)
	CHAOS_FULL=1 CHAOS_SEED='$(SEED)' CHAOS_MESSAGES='$(MESSAGES)' CHAOS_FAULTS='$(FAULTS)' CHAOS_SAVED='$(abspath $(SAVED))' \
		$(GO_TEST) -timeout 45m -tags slow -v -run '^TestChaos$$' ./e2e/chaos

bench: $(CLAUDE_STAMP) ## Measure against the baselines (ONLY=name runs one measure)
	$(PINNED) CGO_ENABLED=0 go test -vet=off -timeout 60m -v -run '^$$' -benchtime 1x -bench '$(or $(ONLY),.)' ./e2e/bench

release: ## Build archives for Linux and macOS into dist/
	scripts/release

# install-claude installs version $(1) into folder $(2). Its last command is the
# package's install script, which some npm set-ups would skip.
define install-claude
	@echo "Getting claude $(1) into $(2)" >&2
	@mkdir -p '$(2)'
	@npm install --prefix '$(2)' --no-audit --no-fund --loglevel=error --ignore-scripts @anthropic-ai/claude-code@$(1) >&2
	@cd '$(2)/node_modules/@anthropic-ai/claude-code' && node install.cjs >&2
endef

$(CLAUDE_STAMP):
	$(call install-claude,$(CLAUDE_VERSION),.tools/claude)
	@touch '$@'

$(AXE_STAMP):
	@echo "Getting axe-core $(AXE_VERSION) into $(@D)" >&2
	@mkdir -p '$(@D)'
	@npm install --prefix '$(@D)' --no-audit --no-fund --loglevel=error --ignore-scripts axe-core@$(AXE_VERSION) >&2
	@touch '$@'

.tools/claude-%/installed:
	$(call install-claude,$*,$(@D))
	@touch '$@'
