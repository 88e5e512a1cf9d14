package server

import "github.com/forebear-dev/forebear/rpc/auth"

// Permissions has the permission of each procedure that is served.
func (s *Server) Permissions() map[string]auth.Permission {
	all := map[string]auth.Permission{}
	for procedure, route := range s.procedures {
		all[procedure] = route.permission
	}
	return all
}
