// Package github limits a GitHub token to everyday work in one repository.
package github

import (
	"errors"
	"net/http"

	"github.com/cordon/cordon/internal/egress"
	"github.com/cordon/cordon/internal/host"
)

// Config names the repository and its server.
type Config struct {
	Repository string // OWNER/NAME
	Server     string // the web and git base; empty for https://github.com
	API        string // the REST base; empty for the server's usual one
	ReadOnly   bool
}

// Repository is an egress.Scope.
type Repository struct{}

func Scope(Config) (*Repository, error) { return &Repository{}, nil }
func (*Repository) Hosts() host.List    { return nil }
func (*Repository) Check(*http.Request) (egress.Grant, error) {
	return egress.Grant{}, errors.ErrUnsupported
}
