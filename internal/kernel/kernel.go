// Package kernel holds the inner loops of training and inference.
package kernel
