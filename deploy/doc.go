// Package deploy holds what users install. Its only code is the tests that keep the files
// in step with one another; the tests in e2e run them.
package deploy
