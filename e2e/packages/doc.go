// Package packages checks that real package managers do the same inside "cordon run"
// as outside. Its tests need the build tag e2e, and install-packages.sh.
package packages
