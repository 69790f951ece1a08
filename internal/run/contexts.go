package run

import "cmp"

// Defaults are a context and a namespace for the calls that name none. Either may be empty.
type Defaults struct{ Context, Namespace string }

// Settings returns those of the run, with what k8s.within has put in their place for this call.
func (r Run) Settings() Settings {
	settings := r.State.Settings()
	settings.Context = cmp.Or(r.Within.Context, settings.Context)
	settings.Namespace = cmp.Or(r.Within.Namespace, settings.Namespace)
	return settings
}

// UseContext notes that the call works in the context of that name. Several names may lead to one client, and count as
// one context. The caller holds the interpreter's lock.
func (r Run) UseContext(name string, client any) {
	if r.OnContext != nil {
		r.OnContext(name)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.firstClient = cmp.Or(r.firstClient, client)
	r.namesContexts = r.namesContexts || client != r.firstClient
}

// NameContexts has messages say from now on which context they mean, as they do once the run has used a second.
func (s *State) NameContexts() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.namesContexts = true
}

// ContextToName returns the context that a message about the call is to name, or "" if there is no need.
func (r Run) ContextToName() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.namesContexts {
		return ""
	}
	return cmp.Or(r.Context, r.Within.Context)
}
