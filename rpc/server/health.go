package server

import (
	"context"
	"errors"
	"math"
	"net/http"
	"slices"

	connectv1 "connectrpc.com/connect" // This release of grpchealth takes its options and errors.
	"connectrpc.com/grpchealth"
)

// mountHealth serves health to anybody.
func (s *Server) mountHealth() {
	s.pages.Handle(grpchealth.NewHandler(health{s}, connectv1.WithReadMaxBytes(smallRequest), connectv1.WithCompressMinBytes(math.MaxInt)))
	s.pages.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.healthy() {
			http.Error(w, "the store has failed", http.StatusServiceUnavailable)
		}
	})
}

func (s *Server) healthy() bool { return s.Service.Monitor.Err() == nil }

type health struct{ *Server }

func (h health) Check(_ context.Context, request *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	if request.Service != "" && !slices.Contains(h.serviceNames(), request.Service) {
		return nil, connectv1.NewError(connectv1.CodeNotFound, errors.New("there is no such service"))
	}
	if !h.healthy() {
		return &grpchealth.CheckResponse{Status: grpchealth.StatusNotServing}, nil
	}
	return &grpchealth.CheckResponse{Status: grpchealth.StatusServing}, nil
}
