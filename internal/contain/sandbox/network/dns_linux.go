package network

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/cordon/cordon/internal/base/host"
)

// maxQuery is ample for one question and its options.
const maxQuery = 4096

const dnsPort = 53

func (n *Network) serveDNSPackets(c net.PacketConn) {
	query := make([]byte, maxQuery)
	for {
		size, from, err := c.ReadFrom(query)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if reply := n.answer(query[:size]); reply != nil {
			c.WriteTo(reply, from)
		}
	}
}

func (n *Network) serveDNSStream(c net.Conn) {
	defer n.track(c)()
	for {
		c.SetDeadline(time.Now().Add(10 * time.Second))
		var size uint16
		if binary.Read(c, binary.BigEndian, &size) != nil || size > maxQuery {
			return
		}
		query := make([]byte, size)
		if _, err := io.ReadFull(c, query); err != nil {
			return
		}
		reply := n.answer(query)
		if reply == nil {
			return
		}
		if _, err := c.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...)); err != nil {
			return
		}
	}
}

// answer replies to a DNS query, or returns nil if the packet is not one. No query is ever forwarded:
// a name alone can carry a secret out.
func (n *Network) answer(query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, OpCode: header.OpCode, RecursionDesired: header.RecursionDesired,
		Response: true, Authoritative: true, RecursionAvailable: true,
	}}
	switch questions, err := parser.AllQuestions(); {
	case err != nil || len(questions) != 1:
		reply.RCode = dnsmessage.RCodeFormatError
	case header.OpCode != 0 || questions[0].Class != dnsmessage.ClassINET:
		reply.Questions, reply.RCode = questions, dnsmessage.RCodeNotImplemented
	default:
		q := questions[0]
		var address netip.Addr
		reply.Questions = questions
		if address, reply.RCode = n.resolve(q.Name.String()); address.IsValid() && q.Type == dnsmessage.TypeA {
			reply.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class, TTL: 60},
				Body:   &dnsmessage.AResource{A: address.As4()},
			}}
		}
	}
	// A refusal carries no SOA record, so it is not cached and a new grant applies at once.
	packed, _ := reply.Pack()
	return packed
}

func (n *Network) resolve(asked string) (netip.Addr, dnsmessage.RCode) {
	name, err := host.Canonical(asked)
	if _, notIP := netip.ParseAddr(name); err != nil || notIP == nil || strings.HasSuffix(name, ".arpa") {
		return netip.Addr{}, dnsmessage.RCodeNameError
	}
	if name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return loopback4(), dnsmessage.RCodeSuccess
	}
	if len(n.config.Egress.Ports(name)) == 0 {
		return netip.Addr{}, dnsmessage.RCodeNameError
	}
	address, ok := n.names.assign(name)
	if !ok {
		n.refuse("looking up more than %d names", maxNames)
		return netip.Addr{}, dnsmessage.RCodeServerFailure
	}
	return address, dnsmessage.RCodeSuccess
}
