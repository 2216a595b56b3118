package train

// Blocks is the validation split where folds cost too much: a fifth of an environment, in one
// block from each tenth. Neighbours in time are alike, so scattered single rows
// would flatter a model. The block's place varies, or ten days of data would
// lose the same hours of every day.
func Blocks(_, row, rows int) bool {
	block := int64(row) * int64(min(rows, 50)) / int64(rows)
	return block%5 == [...]int64{2, 4, 1, 3, 0, 2, 4, 1, 0, 3}[block/5]
}

// LastFifth is the validation split that holds out the end of each environment.
func LastFifth(_, row, rows int) bool { return row >= rows-rows/5 }
