package monitor

// Evict frees the memory that the session takes, for a caller who knows that it will not be used soon. It
// changes no verdict: the next use loads the session again.
func (s *Session) Evict() {
	if l, err := s.lock(); err == nil {
		defer l.mu.Unlock()
		l.drop()
	}
}
