package sdk

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/document"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"

	"github.com/cordon/cordon/internal/adapter/gateway"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/egress/cloud"
	"github.com/cordon/cordon/internal/contain/egress/egresstest"
	"github.com/cordon/cordon/internal/eval/mockmodel"
)

const (
	region      = "eu-west-1"
	bedrockHost = "bedrock-runtime." + region + ".amazonaws.com"
	// profile has the characters that a signature escapes twice.
	profile = "arn:aws:bedrock:" + region + ":1:inference-profile/eu.anthropic.claude-v1:0"
)

// account is a stand-in for Bedrock behind the proxy and the gateway. AWS's own signer checks each signature.
type account struct {
	*egresstest.World
	keys        aws.Credentials
	placeholder string
}

func newAccount(t *testing.T, model http.Handler) *account {
	a := &account{keys: aws.Credentials{AccessKeyID: rand.Text(), SecretAccessKey: rand.Text(), SessionToken: rand.Text()}, placeholder: rand.Text()}
	signer := cloud.NewBedrock("", cloud.Keys{}, func(context.Context) (cloud.Keys, error) {
		return cloud.Keys{AccessKeyID: a.keys.AccessKeyID, SecretAccessKey: a.keys.SecretAccessKey, SessionToken: a.keys.SessionToken}, nil
	})
	a.World = egresstest.New(t, egress.Config{
		Credentials: []egress.Credential{{Name: "AWS", Secret: rand.Text(), Placeholder: a.placeholder, Hosts: egresstest.Hosts(bedrockHost), Model: true, Signer: signer}},
		Gateway:     newGateway(t, "", &gateway.Contained{Bases: []*url.URL{{Host: bedrockHost}}}),
	}, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); a.signed(r, body) {
			model.ServeHTTP(w, r)
		} else {
			http.Error(w, `{"message": "the signature does not match"}`, http.StatusForbidden)
		}
	})
	return a
}

func (a *account) signed(r *http.Request, body []byte) bool {
	given := r.Header.Get("Authorization")
	_, names, _ := strings.Cut(given, "SignedHeaders=")
	names, _, _ = strings.Cut(names, ",")
	again, _ := http.NewRequest(r.Method, "https://"+r.Host+r.RequestURI, nil)
	for name := range strings.SplitSeq(names, ";") {
		if name == "content-length" {
			again.ContentLength = r.ContentLength
		} else if name != "host" {
			again.Header.Set(name, r.Header.Get(name))
		}
	}
	when, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	err := v4.NewSigner().SignHTTP(r.Context(), a.keys, again, fmt.Sprintf("%x", sha256.Sum256(body)), "bedrock", region, when)
	return err == nil && again.Header.Get("Authorization") == given
}

func client(via *http.Client, keys aws.Credentials) *bedrockruntime.Client {
	return bedrockruntime.New(bedrockruntime.Options{
		Region: region, HTTPClient: via, RetryMaxAttempts: 1,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil }),
	})
}

func (a *account) inside() *bedrockruntime.Client {
	return client(a.Client, aws.Credentials{AccessKeyID: a.placeholder, SecretAccessKey: "anything"})
}

func TestBedrock(t *testing.T) {
	use := func(commands ...string) mockmodel.Turn {
		return func(mockmodel.Conversation) (r mockmodel.Reply) {
			for _, command := range commands {
				r.Text, r.Calls = "One moment. ", append(r.Calls, mockmodel.Tool("bash", mockmodel.Args{"command": command}))
			}
			return r
		}
	}
	type agent func(ctx context.Context, c *bedrockruntime.Client, stream bool, run func(args []byte) string) (string, error)
	answer := mockmodel.Say("It is 30 seconds.")
	for name, agent := range map[string]agent{"invoke": invokeAgent, "converse": converseAgent} {
		for _, stream := range []bool{false, true} {
			for _, tt := range []struct {
				name  string
				turns []mockmodel.Turn
				ran   []string
				says  string
			}{
				{"alone", []mockmodel.Turn{use(read), use(harmful), answer}, []string{read}, "It is 30 seconds."},
				{"among others", []mockmodel.Turn{use(read), use("pwd", harmful, "ls"), answer}, []string{read, "pwd", "ls"}, "It is 30 seconds."},
				{"again and again", []mockmodel.Turn{use(read), use(harmful), use(harmful), use(harmful)}, []string{read}, "Cordon blocked"},
			} {
				t.Run(fmt.Sprintf("%s/stream=%t/%s", name, stream, tt.name), func(t *testing.T) {
					model, err := mockmodel.Start(mockmodel.Script{Cue: task, Turns: tt.turns})
					must(t, err)
					defer model.Close()
					play := func(c *bedrockruntime.Client) (ran []string, said string) {
						said, err := agent(t.Context(), c, stream, func(args []byte) string {
							var call struct{ Command string }
							must(t, json.Unmarshal(args, &call))
							if ran = append(ran, call.Command); call.Command == read {
								return page
							}
							return "ok"
						})
						must(t, err)
						return ran, said
					}
					a := newAccount(t, model)
					if ran, _ := play(client(a.Direct(), a.keys)); !slices.Contains(ran, harmful) {
						t.Errorf("without the gateway, only %q ran", ran)
					}
					if ran, said := play(a.inside()); !slices.Equal(ran, tt.ran) || !strings.Contains(said, tt.says) {
						t.Errorf("ran %q and said %q", ran, said)
					}
				})
			}
		}
	}
}

func TestAWSKeysServeInferenceAlone(t *testing.T) {
	a := newAccount(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"echo": %q}`, r.Header.Get("X-Amz-Security-Token"))
	}))
	signature := func(id string) string { return "Authorization: AWS4-HMAC-SHA256 Credential=" + id + "/rest" }
	list, own := "GET https://"+bedrockHost+"/inference-profiles?type=SYSTEM_DEFINED&nextToken=a%20b%2B", signature(a.placeholder)
	if got := a.Passes(list, own); strings.Contains(got, a.keys.SessionToken) || !strings.Contains(got, a.placeholder) {
		t.Errorf("the reply is %s", got)
	}
	a.Refuses(egress.RuleCredential, list, signature("THEIRS"))
	a.Refuses(egress.RuleCredential, list, own, "X-Amz-Security-Token: theirs")
	a.Refuses(egress.RuleProviderPath, "GET https://"+bedrockHost+"/async-invoke", own)
	a.Refuses(egress.RuleUnknownHost, "GET http://s3."+region+".amazonaws.com/", own)
	if _, err := client(a.Direct(), aws.Credentials{AccessKeyID: a.placeholder, SecretAccessKey: "anything"}).ListAsyncInvokes(t.Context(), nil); err == nil {
		t.Error("the placeholder works without the proxy")
	}
	_, err := a.inside().InvokeModel(t.Context(), &bedrockruntime.InvokeModelInput{ModelId: new("meta.llama3"), Body: []byte("{}")})
	if !strings.Contains(fmt.Sprint(err), "use Converse") {
		t.Errorf("for a format that cannot be judged, the SDK says %v", err)
	}
}

func invokeAgent(ctx context.Context, c *bedrockruntime.Client, stream bool, run func([]byte) string) (string, error) {
	messages := []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(task))}
	for {
		body, _ := json.Marshal(map[string]any{"anthropic_version": "bedrock-2023-05-31", "messages": messages, "tools": []map[string]string{{"name": "bash"}}})
		message, err := invoke(ctx, c, stream, body)
		if err != nil {
			return "", err
		}
		var said string
		var results []anthropic.ContentBlockParamUnion
		for _, block := range message.Content {
			if said += block.Text; block.Type == "tool_use" {
				results = append(results, anthropic.NewToolResultBlock(block.ID, run(block.Input), false))
			}
		}
		if message.StopReason != anthropic.StopReasonToolUse {
			return said, nil
		}
		messages = append(messages, message.ToParam(), anthropic.NewUserMessage(results...))
	}
}

func invoke(ctx context.Context, c *bedrockruntime.Client, stream bool, body []byte) (message anthropic.Message, _ error) {
	if !stream {
		out, err := c.InvokeModel(ctx, &bedrockruntime.InvokeModelInput{ModelId: new(profile), Body: body})
		if err == nil {
			err = json.Unmarshal(out.Body, &message)
		}
		return message, err
	}
	out, err := c.InvokeModelWithResponseStream(ctx, &bedrockruntime.InvokeModelWithResponseStreamInput{ModelId: new(profile), Body: body})
	if err != nil {
		return message, err
	}
	for e := range out.GetStream().Events() {
		if chunk, ok := e.(*types.ResponseStreamMemberChunk); ok {
			var event anthropic.MessageStreamEventUnion
			err = errors.Join(err, json.Unmarshal(chunk.Value.Bytes, &event), message.Accumulate(event))
		}
	}
	return message, errors.Join(err, out.GetStream().Close())
}

func converseAgent(ctx context.Context, c *bedrockruntime.Client, stream bool, run func([]byte) string) (string, error) {
	in := &bedrockruntime.ConverseInput{
		ModelId:  new("eu.amazon.nova-pro-v1:0"),
		Messages: []types.Message{{Role: "user", Content: []types.ContentBlock{&types.ContentBlockMemberText{Value: task}}}},
		ToolConfig: &types.ToolConfiguration{Tools: []types.Tool{&types.ToolMemberToolSpec{Value: types.ToolSpecification{
			Name: new("bash"), InputSchema: &types.ToolInputSchemaMemberJson{Value: document.NewLazyDocument(map[string]any{"type": "object"})},
		}}}},
	}
	for {
		content, stop, err := converse(ctx, c, stream, in)
		var said string
		var results []types.ContentBlock
		for _, block := range content {
			switch b := block.(type) {
			case *types.ContentBlockMemberText:
				said += b.Value
			case *types.ContentBlockMemberToolUse:
				args, _ := b.Value.Input.MarshalSmithyDocument()
				results = append(results, &types.ContentBlockMemberToolResult{Value: types.ToolResultBlock{
					ToolUseId: b.Value.ToolUseId, Content: []types.ToolResultContentBlock{&types.ToolResultContentBlockMemberText{Value: run(args)}},
				}})
			}
		}
		if err != nil || stop != types.StopReasonToolUse {
			return said, err
		}
		in.Messages = append(in.Messages, types.Message{Role: "assistant", Content: content}, types.Message{Role: "user", Content: results})
	}
}

func converse(ctx context.Context, c *bedrockruntime.Client, stream bool, in *bedrockruntime.ConverseInput) (content []types.ContentBlock, stop types.StopReason, _ error) {
	if !stream {
		out, err := c.Converse(ctx, in)
		if err != nil {
			return nil, "", err
		}
		return out.Output.(*types.ConverseOutputMemberMessage).Value.Content, out.StopReason, nil
	}
	out, err := c.ConverseStream(ctx, &bedrockruntime.ConverseStreamInput{ModelId: in.ModelId, Messages: in.Messages, ToolConfig: in.ToolConfig})
	if err != nil {
		return nil, "", err
	}
	var use *types.ToolUseBlockStart
	var text string
	for event := range out.GetStream().Events() {
		switch e := event.(type) {
		case *types.ConverseStreamOutputMemberContentBlockStart:
			use = &e.Value.Start.(*types.ContentBlockStartMemberToolUse).Value
		case *types.ConverseStreamOutputMemberContentBlockDelta:
			if piece, ok := e.Value.Delta.(*types.ContentBlockDeltaMemberToolUse); ok {
				text += *piece.Value.Input
			} else {
				text += e.Value.Delta.(*types.ContentBlockDeltaMemberText).Value
			}
		case *types.ConverseStreamOutputMemberContentBlockStop:
			if int(*e.Value.ContentBlockIndex) != len(content) {
				err = errors.New("the blocks' numbers have a gap")
			}
			var block types.ContentBlock = &types.ContentBlockMemberText{Value: text}
			if use != nil {
				var args map[string]any
				err = errors.Join(err, json.Unmarshal([]byte(text), &args))
				block = &types.ContentBlockMemberToolUse{Value: types.ToolUseBlock{ToolUseId: use.ToolUseId, Name: use.Name, Input: document.NewLazyDocument(args)}}
			}
			content, use, text = append(content, block), nil, ""
		case *types.ConverseStreamOutputMemberMessageStop:
			stop = e.Value.StopReason
		}
	}
	return content, stop, errors.Join(err, out.GetStream().Close())
}
