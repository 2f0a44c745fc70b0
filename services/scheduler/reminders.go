package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/reminder"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	// deliveryCheckDelay is how long after a run the scheduler asks how its delivery ended, unless the next
	// occurrence comes first. By then a connector has stopped retrying, and still has its receipt.
	deliveryCheckDelay = 3 * 24 * time.Hour
	// reminderRetry is how long a reminder waits if it can be neither fired nor skipped yet.
	reminderRetry = 5 * time.Second
)

var errConnectorDown = errors.New("the connector does not answer")

// A reminderRunner fires reminders for as long as this scheduler is the leader.
type reminderRunner struct {
	env    *service.Runtime
	client *connector.Client
	inbox  *connector.Inbox
	file   manifestFile

	stored *store.Reminders // nil until the bucket exists
	// position says how far the bucket's changes have been read.
	position uint64
	// checkAt holds, by person, when their list has to be read next.
	checkAt map[string]time.Time
	// down holds the connectors that have not answered in this pass, so that each costs one timeout at most.
	down map[string]bool
}

func newReminderRunner(s *scheduler, inbox *connector.Inbox) *reminderRunner {
	return &reminderRunner{
		env: s.env, client: s.client, inbox: inbox, file: manifestFile{env: s.env},
		checkAt: map[string]time.Time{}, down: map[string]bool{},
	}
}

// advance fires every reminder that is due at now, and ends those of people who are no longer listed.
func (r *reminderRunner) advance(ctx context.Context, now time.Time) (err error) {
	if r.stored == nil {
		if r.stored, err = store.ExistingReminders(ctx, r.env.Bus); r.stored == nil || err != nil {
			return err
		}
	}
	r.position, err = r.stored.ReadChanges(ctx, r.position, func(list *pb.ReminderList) {
		r.planCheck(list.Person, list.Reminders, now)
	})
	if err != nil {
		return fmt.Errorf("read the reminders: %w", err)
	}
	clear(r.down)
	m := r.env.Manifest.Current()
	for person, at := range r.checkAt {
		if _, listed := m.People[person]; !listed && r.file.isValid(m) {
			err = r.endAll(ctx, person)
		} else if !at.After(now) {
			err = r.advancePerson(ctx, person, now)
		}
		if errors.Is(err, store.ErrUnreadable) {
			r.env.Log.Error("cannot read a person's reminders", "person", person, "error", err)
			delete(r.checkAt, person)
			err = nil
		} else if err != nil {
			return fmt.Errorf("the reminders of %s: %w", person, err)
		}
	}
	return nil
}

// awaitsValidManifest reports whether an invalid edit has removed a reminder's owner or their id. The bridge
// would refuse the run, and the occurrence would be lost.
func (r *reminderRunner) awaitsValidManifest(person string, from *pb.ReminderOrigin) bool {
	m := r.env.Manifest.Current()
	owner, _ := m.Identify(from.GetConnector(), from.GetSender())
	return owner != person && !r.file.isValid(m)
}

// planCheck notes when the first of a person's reminders needs attention, which is not before earliest.
func (r *reminderRunner) planCheck(person string, all []*pb.Reminder, earliest time.Time) {
	if len(all) == 0 {
		delete(r.checkAt, person)
		return
	}
	times := make([]time.Time, len(all))
	for i, one := range all {
		times[i] = checkTime(one)
	}
	r.checkAt[person] = slices.MinFunc(times, time.Time.Compare)
	if r.checkAt[person].Before(earliest) {
		r.checkAt[person] = earliest
	}
}

func checkTime(one *pb.Reminder) time.Time {
	next := one.Next.AsTime()
	check := one.Last.GetTime().AsTime().Add(deliveryCheckDelay)
	if hasOpenDelivery(one) && check.Before(next) {
		return check
	}
	return next
}

// hasOpenDelivery reports whether a reminder has had a run whose delivery is not known to have ended.
func hasOpenDelivery(one *pb.Reminder) bool {
	return one.Last != nil && one.Last.Delivery == pb.DeliveryState_DELIVERY_STATE_UNSPECIFIED
}

func (r *reminderRunner) endAll(ctx context.Context, person string) error {
	var count int
	err := r.stored.Change(ctx, person, func(list *pb.ReminderList) bool {
		count, list.Reminders = len(list.Reminders), nil
		return true
	})
	if err == nil && count > 0 {
		r.env.Log.Info("ended the reminders of a person who is no longer listed", "person", person, "reminders", count)
	}
	delete(r.checkAt, person)
	return err
}

// advancePerson reads the list again, because a reminder may have been cancelled or erased.
func (r *reminderRunner) advancePerson(ctx context.Context, person string, now time.Time) error {
	all, err := r.stored.Of(ctx, person)
	if err != nil {
		return err
	}
	slices.SortStableFunc(all, func(a, b *pb.Reminder) int { return a.Next.AsTime().Compare(b.Next.AsTime()) })
	// A change to the list is read at the next tick, and corrects this time.
	r.planCheck(person, all, now.Add(reminderRetry))
	for _, before := range all {
		if checkTime(before).After(now) || r.awaitsValidManifest(person, before.Origin) {
			continue
		}
		after, err := r.advanceOne(ctx, person, proto.CloneOf(before), now)
		if errors.Is(err, errConnectorDown) {
			continue
		}
		if err == nil && !proto.Equal(before, after) {
			err = r.replace(ctx, person, before, after)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// advanceOne fires a reminder if it is due, and returns what should be stored in its place. That is nil
// if the reminder has ended.
func (r *reminderRunner) advanceOne(
	ctx context.Context, person string, one *pb.Reminder, now time.Time,
) (*pb.Reminder, error) {
	log := r.env.Log.With("reminder", id.Short(one.Id), "person", person)
	if name := one.Origin.GetConnector(); r.connectorIsRemoved(ctx, name) {
		log.Warn("ended a reminder, because its connector is no longer in the manifest", "connector", name)
		return nil, nil
	}
	if err := r.noteLastDelivery(ctx, one); err != nil {
		return nil, err
	}
	if one.FailedDeliveries >= reminder.MaxFailedDeliveries {
		log.Warn("ended a reminder, because its deliveries keep failing", "failures", one.FailedDeliveries)
		return nil, nil
	}
	if one.Next.AsTime().After(now) {
		return one, nil
	}
	occurrence, err := reminder.Advance(one, now)
	if err != nil {
		log.Error("ended a reminder, because its times cannot be read", "error", err)
		return nil, nil
	}
	if hasOpenDelivery(one) {
		log.Warn("skipped a reminder: its previous run has not been delivered", "turn", one.Last.Turn)
	} else if err := r.fire(ctx, log, person, one, occurrence, now); err != nil {
		return nil, err
	}
	if occurrence.Next.IsZero() {
		return nil, nil
	}
	one.Next = timestamppb.New(occurrence.Next)
	return one, nil
}

// connectorIsRemoved reports whether a connector is neither configured nor running.
func (r *reminderRunner) connectorIsRemoved(ctx context.Context, name string) bool {
	if m := r.env.Manifest.Current(); slices.Contains(m.Configured(), name) || !r.file.lacksConnector(m, name) {
		return false
	}
	_, err := r.deliveryState(ctx, name, id.Random()) // Any answer shows that the connector runs.
	return err != nil
}

// deliveryState asks a connector how far a delivery has come. Its only error is errConnectorDown.
func (r *reminderRunner) deliveryState(ctx context.Context, name, key string) (pb.DeliveryState, error) {
	if r.down[name] {
		return 0, errConnectorDown
	}
	status, err := rpc.DeliveryStatus(name).Call(ctx, r.env.Bus, key, &pb.DeliveryRef{Key: key}, nil)
	if err != nil {
		r.down[name] = true
		return 0, errConnectorDown
	}
	return status.State, nil
}

// noteLastDelivery notes how the delivery of the last run has ended, if it has.
func (r *reminderRunner) noteLastDelivery(ctx context.Context, one *pb.Reminder) error {
	if !hasOpenDelivery(one) {
		return nil
	}
	if running, err := r.client.Pending(ctx, one.Last.Key); running || err != nil {
		return err
	}
	state, err := r.deliveryState(ctx, one.Origin.GetConnector(), one.Last.Turn)
	if err != nil {
		return err
	}
	switch state {
	case pb.DeliveryState_DELIVERY_STATE_PENDING:
		return nil
	case pb.DeliveryState_DELIVERY_STATE_FAILED:
		one.FailedDeliveries++
	case pb.DeliveryState_DELIVERY_STATE_SENT:
		one.FailedDeliveries = 0
	default: // A run that sent nothing does not show whether the chat works.
	}
	one.Last.Delivery = state
	return nil
}

// fire stores a run's receipt. The key comes from the stored reminder alone, so after a crash before the
// reminder is stored again, the next leader builds the same key and the inbox drops the duplicate.
func (r *reminderRunner) fire(
	ctx context.Context, log *slog.Logger, person string, one *pb.Reminder, o reminder.Occurrence, now time.Time,
) error {
	key := "reminder " + one.Id + " " + one.Next.AsTime().Format(time.RFC3339)
	if err := r.inbox.Accept(ctx, newReminderRun(key, person, one, o, now)); err != nil {
		return err
	}
	one.Last = &pb.ReminderFiring{Time: timestamppb.New(now), Key: key, Turn: string(r.client.TurnID(key))}
	log.Info("reminder fired", "turn", one.Last.Turn, "due", o.Due.Format(time.RFC3339), "missed", o.Skipped)
	return nil
}

// replace stores a reminder's new state, or removes the reminder if that is nil. It does nothing if the
// reminder was cancelled meanwhile, or if another scheduler has advanced it.
func (r *reminderRunner) replace(ctx context.Context, person string, before, after *pb.Reminder) error {
	return r.stored.Change(ctx, person, func(list *pb.ReminderList) bool {
		i := slices.IndexFunc(list.Reminders, func(current *pb.Reminder) bool { return proto.Equal(current, before) })
		switch {
		case i < 0:
			return false
		case after == nil:
			list.Reminders = slices.Delete(list.Reminders, i, i+1)
		default:
			list.Reminders[i] = after
		}
		return true
	})
}
