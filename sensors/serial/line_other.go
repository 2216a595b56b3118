//go:build !linux

package serial

import "errors"

func (p Port) prepare() (release func(), err error) {
	if p.RS485 {
		return nil, errors.New("rs485 needs Linux")
	}
	return func() {}, nil
}
