package webaccess

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

var (
	// cloudHost matches the regional hosts of Bedrock and Vertex AI, which count among firstPartyHosts.
	cloudHost = pattern(`^(bedrock-runtime(-fips)?\.[a-z0-9-]+\.amazonaws\.com|[a-z0-9-]+-aiplatform\.googleapis\.com|aiplatform\.[a-z]+\.rep\.googleapis\.com)$`)

	bedrockPath = pattern(`/model/([^/]+)/(invoke|invoke-with-response-stream|converse|converse-stream|count-tokens)$`)
	// plainARN matches the ARNs that stand for a model alone. Others name a stored prompt, which brings its own
	// tools, or an endpoint, which runs its owner's code.
	plainARN = pattern(`^arn:aws[a-z-]*:bedrock:[a-z0-9-]*:\d*:(foundation-model|(application-)?inference-profile|provisioned-model)/[\w.:-]+$`)

	// These match what may follow a base URL.
	beforeBedrockMethod = pattern(`^/model/[^/]+$`)
	beforeRawPredict    = pattern(`^/publishers/[\w-]+/models/([\w.@-]|%40)+$`)
	listsProfiles       = pattern(`^/inference-profiles(/[^/]+)?$`)
)

var (
	invoke = &API{fields: messages.fields, abilities: messages.abilities, inspect: anthropicTools, before: beforeBedrockMethod}
	// rawPredict is Anthropic's form. The gateway refuses other publishers' models.
	rawPredict = &API{fields: messages.fields, abilities: messages.abilities, inspect: anthropicTools, before: beforeRawPredict}
	converse   = &API{
		fields: []string{
			"messages", "system", "toolConfig", "inferenceConfig", "outputConfig", "guardrailConfig", "performanceConfig", "serviceTier",
			"requestMetadata", "additionalModelRequestFields", "additionalModelResponseFieldPaths",
		},
		abilities: map[string]string{"promptVariables": "field:promptVariables", "projectIdentifier": "field:projectIdentifier"},
		inspect:   converseTools, before: beforeBedrockMethod,
	}
	bedrockCount = &API{fields: []string{"input"}, inspect: countedRequest, before: beforeBedrockMethod}
)

// BedrockMethod returns the model and the method of a request to Bedrock's runtime, or "" for any other.
func BedrockMethod(r *http.Request) (model, method string) {
	match := bedrockPath().FindStringSubmatch(r.URL.EscapedPath())
	if match == nil || r.Method != http.MethodPost {
		return "", ""
	}
	model, _ = url.PathUnescape(match[1]) // EscapedPath returns only valid escapes
	return model, match[2]
}

func converseTools(c *checker, request *tree.Node) {
	for _, t := range request.Get("toolConfig", "tools").Items() {
		for _, kind := range t.Items() {
			if kind.Key() != "toolSpec" && kind.Key() != "cachePoint" {
				c.unknown("tool", cmp.Or(kind.Get("name").Text(), kind.Key()))
			}
		}
	}
	// These go to the model as they are, and each family has its own ways to the web.
	firstParty := c.firstParty
	c.firstParty = false
	c.request(messages, request.Get("additionalModelRequestFields"))
	c.firstParty = firstParty
}

// countedRequest checks the request whose tokens Bedrock is to count. One for InvokeModel comes as base64.
func countedRequest(c *checker, request *tree.Node) {
	if input := request.Get("input"); len(input.Items()) == 1 && input.Get("converse").Exists() {
		c.request(converse, input.Get("converse"))
		return
	}
	data, err := base64.StdEncoding.DecodeString(request.Get("input", "invokeModel", "body").Text())
	inner, _ := tree.Parse(data)
	if err != nil || !inner.IsObject() {
		c.unknown("field", "input")
		return
	}
	if c.request(messages, inner); hasURL(inner, "") {
		c.add(WebFetch)
	}
}
