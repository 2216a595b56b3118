// Package apicheck tests the module's public surface as a user's program sees it.
package apicheck
