package otlp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// config is what the OTEL_* variables say.
type config struct {
	url        string
	headers    map[string]string
	json, gzip bool
	client     *http.Client
	resource   map[string]string
	delay      time.Duration
	sampler    sampler
}

// environment reads a variable, as os.Getenv does.
type environment func(string) string

// exporter reads a setting that the one for traces alone overrides.
func (env environment) exporter(name string) string {
	return cmp.Or(env("OTEL_EXPORTER_OTLP_TRACES_"+name), env("OTEL_EXPORTER_OTLP_"+name))
}

// isOn differs from an SDK's default, which is to export without being asked.
func (env environment) isOn() bool {
	exporters := strings.Split(strings.ToLower(strings.ReplaceAll(env("OTEL_TRACES_EXPORTER"), " ", "")), ",")
	return !strings.EqualFold(env("OTEL_SDK_DISABLED"), "true") &&
		(slices.Contains(exporters, "otlp") || exporters[0] == "" && env.exporter("ENDPOINT") != "")
}

// config quotes no value in an error, since several can hold a key.
func (env environment) config() (c config, err error) {
	base := cmp.Or(env("OTEL_EXPORTER_OTLP_ENDPOINT"), "http://localhost:4318")
	c.url = cmp.Or(env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), strings.TrimSuffix(base, "/")+"/v1/traces")
	if u, err := url.Parse(c.url); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return c, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must start with http:// or https://")
	}
	protocol, compression := env.exporter("PROTOCOL"), env.exporter("COMPRESSION")
	if c.json = protocol == "http/json"; !c.json && protocol != "" && protocol != "http/protobuf" {
		return c, errors.New("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or http/json")
	}
	if c.gzip = compression == "gzip"; !c.gzip && compression != "" && compression != "none" {
		return c, errors.New("OTEL_EXPORTER_OTLP_COMPRESSION must be gzip or none")
	}
	if c.headers, err = pairs(env.exporter("HEADERS")); err != nil {
		return c, fmt.Errorf("OTEL_EXPORTER_OTLP_HEADERS %w", err)
	}
	if c.resource, err = pairs(env("OTEL_RESOURCE_ATTRIBUTES")); err != nil {
		return c, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES %w", err)
	}
	c.resource["service.name"] = cmp.Or(env("OTEL_SERVICE_NAME"), c.resource["service.name"], "cordon")
	c.delay = milliseconds(env("OTEL_BSP_SCHEDULE_DELAY"), 5*time.Second)
	if c.sampler, err = env.sampler(); err != nil {
		return c, err
	}
	secure, err := env.tls()
	c.client = &http.Client{
		Timeout:       milliseconds(env.exporter("TIMEOUT"), 10*time.Second),
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c, err
}

func (env environment) tls() (*tls.Config, error) {
	secure := new(tls.Config)
	if path := env.exporter("CERTIFICATE"); path != "" {
		pem, _ := os.ReadFile(path)
		if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("OTEL_EXPORTER_OTLP_CERTIFICATE must name a file of certificates in PEM form")
		}
	}
	if path := env.exporter("CLIENT_CERTIFICATE"); path != "" {
		own, err := tls.LoadX509KeyPair(path, env.exporter("CLIENT_KEY"))
		if err != nil {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE: %w", err)
		}
		secure.Certificates = []tls.Certificate{own}
	}
	return secure, nil
}

func pairs(list string) (map[string]string, error) {
	all := map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, escaped, ok := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if key = strings.TrimSpace(key); !ok || key == "" || err != nil {
			return nil, errors.New("must be KEY=VALUE pairs between commas, with values percent-encoded")
		}
		all[key] = value
	}
	return all, nil
}

// milliseconds ignores a bad value, as the specification says to.
func milliseconds(text string, fallback time.Duration) time.Duration {
	if n, err := strconv.ParseInt(text, 10, 32); err == nil && n > 0 {
		return time.Duration(n) * time.Millisecond
	}
	return fallback
}

type sampler struct {
	parentBased bool
	ratio       float64
}

func (env environment) sampler() (sampler, error) {
	name, parentBased := strings.CutPrefix(cmp.Or(env("OTEL_TRACES_SAMPLER"), "parentbased_always_on"), "parentbased_")
	switch name {
	case "always_on":
		return sampler{parentBased, 1}, nil
	case "always_off":
		return sampler{parentBased, 0}, nil
	case "traceidratio":
		if ratio, err := strconv.ParseFloat(cmp.Or(env("OTEL_TRACES_SAMPLER_ARG"), "1"), 64); err == nil && 0 <= ratio && ratio <= 1 {
			return sampler{parentBased, ratio}, nil
		}
	}
	return sampler{}, errors.New("OTEL_TRACES_SAMPLER must be always_on, always_off or traceidratio with an argument from 0 to 1, alone or after parentbased_")
}

func (s sampler) keeps(p Parent, hasParent bool) bool {
	if s.parentBased && hasParent {
		return p.sampled()
	}
	return binary.BigEndian.Uint64(p.trace[8:])>>1 < uint64(s.ratio*(1<<63))
}
