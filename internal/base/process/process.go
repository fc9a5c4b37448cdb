// Package process helps to run a program outside the sandbox.
package process
