package config

import (
	"net"
	"strings"
)

// Scheme is the kind of a source or sink: its URL up to the colon.
func Scheme(url string) string {
	scheme, _, _ := strings.Cut(url, ":")
	return strings.ToLower(scheme)
}

// Target is the rest of a URL, as written: a path, a device's name or an address.
func Target(url string) string {
	_, target, _ := strings.Cut(url, ":")
	return strings.TrimPrefix(target, "//")
}

// Redact returns a URL without its user name and password, fit to be shown.
func Redact(url string) string {
	// A password in the URL's first part may itself hold a question mark.
	if rest, query, found := strings.Cut(url, "?"); found && IsHTTP(url) && (strings.Contains(Target(rest), "/") || !strings.Contains(query, "@")) {
		return Redact(rest) + "?" + redactQuery(query)
	}
	if at := strings.LastIndex(url, "@"); at >= 0 && Scheme(url) != "file" {
		return Scheme(url) + "://" + url[at+1:]
	}
	return url
}

// Loopback reports whether a host, with or without a port, can only be this machine.
func Loopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
