// Package e2e runs real agent CLIs against a scripted model, with Cordon and
// without. Its tests need the e2e build tag and the agents that package.json
// pins: run "make e2e".
package e2e
