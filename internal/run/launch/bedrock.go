package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"

	"github.com/cordon/cordon/internal/contain/egress/cloud"
)

const bedrockKey = "AWS_BEARER_TOKEN_BEDROCK"

func bedrockURLVariables() []string {
	return []string{"ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"}
}

// awsProfile is a profile in the user's own files.
type awsProfile struct{ name, config, credentials string }

func (a awsProfile) read() cloud.Profile { return cloud.ReadProfile(a.name, a.config, a.credentials) }

// bedrock opens Bedrock's runtime in the user's region, and brokers an API key or signs outside. export is
// the user's command that prints keys, if there is one.
func (p *plan) bedrock(env lookup, export string) error {
	if p.passesIn("AWS_SECRET_ACCESS_KEY", bedrockKey) {
		return nil
	}
	config, err1 := p.ownFile(env, "AWS_CONFIG_FILE", filepath.Join(p.o.RealHome, ".aws", "config"))
	credentials, err2 := p.ownFile(env, "AWS_SHARED_CREDENTIALS_FILE", filepath.Join(p.o.RealHome, ".aws", "credentials"))
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	profile := awsProfile{cmp.Or(env.first("AWS_PROFILE", "AWS_DEFAULT_PROFILE"), "default"), config, credentials}
	region := cmp.Or(env.first("AWS_REGION", "AWS_DEFAULT_REGION"), profile.read()["region"], "us-east-1")
	bases, err := bedrockBases(env, region)
	if err != nil {
		return err
	}
	var signer *cloud.Bedrock
	if env(bedrockKey) == "" && !env.isOn("CLAUDE_CODE_SKIP_BEDROCK_AUTH") {
		if signer, err = p.bedrockSigner(env, profile, region, export); err != nil {
			return err
		}
	}
	hosts, err := p.openAll("Bedrock's base URL", bases)
	if err != nil {
		return err
	}
	if signer == nil {
		p.brokerKeys(hosts, env, bedrockKey, "ANTHROPIC_AUTH_TOKEN")
	} else {
		id := "CORDON" + rand.Text()
		p.brokerRenewed(Credential{Name: "AWS credentials", Placeholder: id, Hosts: hosts, Signer: signer})
		p.setenv("AWS_ACCESS_KEY_ID", id)
		p.setenv("AWS_SECRET_ACCESS_KEY", "signed-outside-the-sandbox")
	}
	for _, name := range bedrockURLVariables() {
		if env(name) != "" {
			p.setenv(name, env(name))
		}
	}
	p.setenv("AWS_REGION", region)
	p.setenv("AWS_DEFAULT_REGION", region)
	p.setenv("AWS_EC2_METADATA_DISABLED", "true")
	// With these an SDK would look for credentials that are not there.
	p.Unset = append(p.Unset, "AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_SESSION_TOKEN",
		"AWS_CREDENTIAL_EXPIRATION", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI")
	return nil
}

func bedrockBases(env lookup, region string) (bases []string, _ error) {
	small := cmp.Or(env("ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION"), region)
	if err := checkNames(regionPattern, region, small); err != nil {
		return nil, err
	}
	for _, name := range bedrockURLVariables() {
		if env(name) != "" {
			bases = append(bases, env(name))
		}
	}
	if bases != nil {
		return bases, nil
	}
	endpoint := func(service, region string) string {
		if env.isOn("AWS_USE_FIPS_ENDPOINT") {
			service += "-fips"
		}
		return "https://" + service + "." + region + ".amazonaws.com"
	}
	bases = []string{endpoint("bedrock-runtime", region), endpoint("bedrock-runtime", small)}
	if env.isOn("CLAUDE_CODE_USE_BEDROCK") { // it finds its models in the list of inference profiles
		bases = append(bases, endpoint("bedrock", region))
	}
	return bases, nil
}

func (p *plan) bedrockSigner(env lookup, profile awsProfile, region, export string) (*cloud.Bedrock, error) {
	if helper := p.helper(nil, "sh", "-c", export); export != "" && helper != nil {
		return cloud.NewBedrock(region, cloud.Keys{}, cloud.KeysFrom(helper)), nil
	}
	keys := cloud.Keys{AccessKeyID: env("AWS_ACCESS_KEY_ID"), SecretAccessKey: env("AWS_SECRET_ACCESS_KEY"), SessionToken: env("AWS_SESSION_TOKEN")}
	if keys.AccessKeyID != "" && keys.SecretAccessKey != "" {
		return cloud.NewBedrock(region, keys, func(context.Context) (cloud.Keys, error) { return keys, nil }), nil
	}
	if keys := profile.read().Keys(); keys.SecretAccessKey != "" { // read again later, since tools put new keys there
		return cloud.NewBedrock(region, keys, func(context.Context) (cloud.Keys, error) { return profile.read().Keys(), nil }), nil
	}
	choice := []string{"AWS_CONFIG_FILE=" + profile.config, "AWS_SHARED_CREDENTIALS_FILE=" + profile.credentials}
	if profile.name != "default" { // naming a profile that no file has is an error
		choice = append(choice, "AWS_PROFILE="+profile.name)
	}
	if helper := p.helper(choice, "aws", "configure", "export-credentials", "--format", "process"); helper != nil {
		return cloud.NewBedrock(region, cloud.Keys{}, cloud.KeysFrom(helper)), nil
	}
	return nil, errors.New("found no AWS keys, and no aws program to ask for them: install the AWS CLI, or set " +
		bedrockKey + ", or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
}
