// Package signing lets git in a sandbox sign commits and tags with a key that stays outside. Git runs
// [Helper] in place of gpg or ssh-keygen; the helper hands the object to a [Broker], which runs the
// real program. The broker takes nothing from the sandbox but the object.
package signing

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"
)

// Format is a value of git's gpg.format.
type Format string

const (
	OpenPGP Format = "openpgp"
	X509    Format = "x509"
	SSH     Format = "ssh"
)

// Program is what git runs for f by default, or "" if it does not know f.
func (f Format) Program() string {
	return map[Format]string{OpenPGP: "gpg", X509: "gpgsm", SSH: "ssh-keygen"}[f]
}

// Offer is the part of a broker's settings that the sandbox may read.
type Offer struct {
	Format Format
	// Names are what git in the sandbox calls the user's key.
	Names []string
	// Programs verify, and sign with the sandbox's own keys. They run inside.
	Programs map[Format]string
	// Home and GnuPGHome are the sandbox's HOME and GNUPGHOME. A command that changes either is using keys of its own.
	Home, GnuPGHome string
}

// Broker signs for one sandbox.
type Broker struct {
	Offer
	// Signer gives the user's program and key, or says why nothing can be signed.
	Signer func() (Signer, error)
	// Keyring gives the user's gpg, to export its public keys. It is nil if there are none.
	Keyring func() (Signer, error)
	// OnRefuse is told why a request failed.
	OnRefuse func(why string)
}

type request struct {
	Format Format
	// Key is only compared with the offer, so that git never gets another key's signature.
	Key     string
	Object  []byte
	Keyring bool
}

type reply struct {
	Signature []byte
	// Status is what gpg tells git about the signature.
	Status  string
	Keyring keyring
	Error   string
}

// Serve answers requests, one at a time, until ctx ends. It closes l.
func (b *Broker) Serve(ctx context.Context, l net.Listener) {
	context.AfterFunc(ctx, func() { l.Close() })
	for conn, err := l.Accept(); !errors.Is(err, net.ErrClosed); conn, err = l.Accept() {
		if err == nil {
			b.serve(ctx, conn)
		} else {
			time.Sleep(10 * time.Millisecond) // out of descriptors
		}
	}
}

func (b *Broker) serve(ctx context.Context, conn net.Conn) {
	const ioTimeout = 10 * time.Second
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var req request
	var answer reply
	conn.SetDeadline(time.Now().Add(ioTimeout))
	err := json.NewDecoder(io.LimitReader(conn, 2*maxObject)).Decode(&req)
	if err != nil {
		err = errors.New("the request is not the helper's")
	} else {
		answer, err = b.answer(ctx, req)
	}
	if err != nil && ctx.Err() == nil {
		b.OnRefuse(err.Error())
		answer = reply{Error: err.Error()}
	}
	conn.SetDeadline(time.Now().Add(ioTimeout))
	json.NewEncoder(conn).Encode(answer)
}

func (b *Broker) answer(ctx context.Context, req request) (answer reply, err error) {
	if req.Keyring {
		return b.exportKeyring(ctx)
	}
	signer, err := b.Signer()
	if err != nil {
		return answer, err
	}
	if req.Format != b.Format || !slices.Contains(b.Names, req.Key) {
		return answer, fmt.Errorf("git asked for the key %.100q, but only the one that your settings chose at the start can sign: set user.signingKey outside", req.Key)
	}
	if err := checkObject(req.Object); err != nil {
		return answer, fmt.Errorf("only git's commits and tags are signed: %w", err)
	}
	return signer.sign(ctx, b.Format, req.Object)
}

func (b *Broker) exportKeyring(ctx context.Context) (answer reply, err error) {
	if b.Keyring == nil {
		return answer, nil
	}
	gpg, err := b.Keyring()
	if err == nil {
		answer.Keyring, err = gpg.export(ctx)
	}
	return answer, err
}
