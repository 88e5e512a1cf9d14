package ingest

import "iter"

// readAhead parses on another core while the caller checks. It is for files alone: it holds entries back
// until a batch is full, and waits for the reader to stop, so a pipe could stall it.
func readAhead(entries iter.Seq2[Entry, error], bytesRead func() int64) iter.Seq2[Entry, error] {
	const batchEntries, batchBytes = 512, 256 << 10
	return func(yield func(Entry, error) bool) {
		var fault error
		batches, stop := make(chan []Entry, 2), make(chan struct{})
		send := func(batch []Entry) bool {
			select {
			case batches <- batch:
				return true
			case <-stop:
				return false
			}
		}
		go func() {
			defer close(batches)
			var batch []Entry
			var sent int64
			for entry, err := range entries {
				if fault = err; err != nil {
					break
				}
				if batch = append(batch, entry); len(batch) == batchEntries || bytesRead()-sent > batchBytes {
					if !send(batch) {
						return
					}
					batch, sent = make([]Entry, 0, len(batch)), bytesRead()
				}
			}
			send(batch)
		}()
		defer func() {
			close(stop)
			for range batches {
			}
		}()
		for batch := range batches {
			for _, entry := range batch {
				if !yield(entry, nil) {
					return
				}
			}
		}
		if fault != nil {
			yield(Entry{}, fault)
		}
	}
}
