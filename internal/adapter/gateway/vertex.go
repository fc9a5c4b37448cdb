package gateway

import (
	"net/url"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// vertex is the Messages API as Vertex AI's rawPredict carries it. Gemini's own API is the same there.
type vertex struct{ anthropic }

func (v vertex) buildQuestion(q question, target *url.URL) *tree.Node {
	replaceEnding(target, ":streamRawPredict", ":rawPredict")
	return v.hostedQuestion(q, "vertex-2023-10-16")
}

// hostedQuestion is buildQuestion for a cloud, which takes the model from the path and the version from the body.
func (a anthropic) hostedQuestion(q question, version string) *tree.Node {
	request := a.buildQuestion(q, nil).Set("anthropic_version", tree.String(version))
	request.Delete("model")
	return request
}

func replaceEnding(u *url.URL, old, new string) {
	for _, path := range []*string{&u.Path, &u.RawPath} {
		if start, ok := strings.CutSuffix(*path, old); ok {
			*path = start + new
		}
	}
}
