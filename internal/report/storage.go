package report

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// storeTimeout is how long a report waits for JetStream. It is longer than a leader election.
const storeTimeout = 15 * time.Second

// Storage is what the stores hold, and the space that is left for them.
type Storage struct {
	Stores []store.Size `json:"stores"`
	// FreeBytes is nil if NATS does not show it.
	FreeBytes *int64 `json:"free_bytes,omitempty"`
	// Unreadable is set if Stores is empty because of an error, which is one of the status's problems.
	Unreadable bool `json:"-"`
}

// readStorage leaves Stores empty if it fails.
func readStorage(ctx context.Context, b *bus.Bus, server bus.Server) (Storage, error) {
	storage := Storage{Stores: []store.Size{}, Unreadable: true}
	if free, known := freeSpace(ctx, b, server); known {
		storage.FreeBytes = &free
	}
	owners := manifest.CallerNames()
	sizes, err := store.ReadSizes(ctx, b, owners)
	if err == nil {
		storage.Stores, storage.Unreadable = sizes, false
	}
	return storage, err
}

func freeSpace(ctx context.Context, b *bus.Bus, server bus.Server) (free int64, known bool) {
	// To measure an external server takes the right to create a stream, so the console asks the bridge.
	if b.Role == manifest.ConnectorConsole && server.StoreDir == "" {
		room, err := rpc.Room.Call(ctx, b, id.Random(), &pb.Ack{}, nil)
		return room.GetFreeBytes(), err == nil && room.Known
	}
	capacity, err := store.NewCapacity(b)
	if err != nil {
		return 0, false
	}
	return capacity.Free(ctx, server)
}

// Summary says in one line how much is stored, and how much is free.
func (s Storage) Summary() string {
	var total uint64
	for _, size := range s.Stores {
		total += size.Bytes
	}
	used := FormatBytes(total)
	if s.Unreadable {
		used = "an unknown amount"
	}
	if s.FreeBytes == nil {
		return used + " used, and NATS does not show what is free"
	}
	return fmt.Sprintf("%s used, %s free", used, FormatBytes(uint64(*s.FreeBytes)))
}

// PrintStores writes a row for each store that is not empty. W should align the cells, which end in tabs.
func (s Storage) PrintStores(w io.Writer) {
	for _, size := range s.Stores {
		switch size.Records {
		case 0:
		case 1:
			fmt.Fprintf(w, "  %s\t%s\t1 record\n", size.Name, FormatBytes(size.Bytes))
		default:
			fmt.Fprintf(w, "  %s\t%s\t%d records\n", size.Name, FormatBytes(size.Bytes), size.Records)
		}
	}
}

// FormatBytes returns a size such as "1.5 MiB".
func FormatBytes(n uint64) string {
	if n < 1<<10 {
		return fmt.Sprintf("%d B", n)
	}
	size, units := float64(n)/(1<<10), "KMGTPE"
	for size >= 1<<10 {
		size, units = size/(1<<10), units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}
