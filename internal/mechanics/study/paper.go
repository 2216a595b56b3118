package study

// published is what the paper reports for one network and method on one
// training set: its Tables 2 to 8.
type published struct {
	penalty float64
	anneal  int // the step at which the penalty starts
	// errors are by equation 13: validation, then each test environment.
	errors []float64
}

// paper is keyed by collection, training set, network and method.
var paper = map[[4]string]published{
	{"digits", "contrast", "mlp", "erm"}:    {0, 0, []float64{20.85, 55.53, 92.52, 110.19, 71.55}},
	{"digits", "contrast", "mlp", "irm"}:    {1e-5, 15000, []float64{16.48, 39.85, 44.23, 56.31, 35.43}},
	{"digits", "contrast", "mlp", "rex"}:    {1e-1, 15000, []float64{17.17, 43.11, 53.44, 63.50, 37.13}},
	{"digits", "contrast", "mlp", "iga"}:    {1e-2, 15000, []float64{19.50, 49.11, 60.33, 62.55, 40.64}},
	{"digits", "contrast", "lenet", "erm"}:  {0, 0, []float64{10.04, 22.46, 35.75, 42.88, 31.15}},
	{"digits", "contrast", "lenet", "irm"}:  {1e-6, 15000, []float64{7.03, 11.74, 18.21, 23.96, 19.89}},
	{"digits", "contrast", "lenet", "rex"}:  {1, 15000, []float64{7.10, 8.77, 7.94, 7.70, 10.59}},
	{"digits", "contrast", "lenet", "iga"}:  {1e-4, 15000, []float64{7.11, 10.89, 17.12, 21.70, 15.79}},
	{"digits", "bias", "mlp", "erm"}:        {0, 0, []float64{11.96, 29.54, 26.63, 29.21}},
	{"digits", "bias", "mlp", "irm"}:        {1e-6, 10000, []float64{11.05, 29.00, 25.51, 28.08}},
	{"digits", "bias", "mlp", "rex"}:        {1e-1, 10000, []float64{7.77, 25.85, 21.29, 22.99}},
	{"digits", "bias", "mlp", "iga"}:        {1e-1, 10000, []float64{7.15, 16.25, 15.91, 18.24}},
	{"digits", "bias", "lenet", "erm"}:      {0, 0, []float64{5.41, 10.97, 10.89, 13.22}},
	{"digits", "bias", "lenet", "irm"}:      {1e-5, 15000, []float64{5.74, 10.96, 10.92, 13.02}},
	{"digits", "bias", "lenet", "rex"}:      {1e-1, 15000, []float64{5.30, 11.17, 11.06, 13.53}},
	{"digits", "bias", "lenet", "iga"}:      {1e-1, 15000, []float64{6.21, 10.28, 10.08, 11.74}},
	{"letters", "contrast", "mlp", "erm"}:   {0, 0, []float64{36.21, 87.24, 167.57, 206.02, 163.66}},
	{"letters", "contrast", "mlp", "irm"}:   {1e-6, 15000, []float64{32.72, 72.41, 136.24, 174.03, 149.32}},
	{"letters", "contrast", "mlp", "rex"}:   {1e-2, 15000, []float64{27.67, 58.89, 111.22, 151.76, 131.10}},
	{"letters", "contrast", "mlp", "iga"}:   {1e-2, 15000, []float64{26.68, 52.24, 95.04, 133.05, 139.39}},
	{"letters", "contrast", "lenet", "erm"}: {0, 0, []float64{28.47, 80.77, 162.48, 215.98, 222.95}},
	{"letters", "contrast", "lenet", "irm"}: {1e-5, 15000, []float64{23.84, 52.78, 106.13, 140.05, 131.84}},
	{"letters", "contrast", "lenet", "rex"}: {1e-2, 15000, []float64{19.45, 42.58, 77.88, 100.36, 98.68}},
	{"letters", "contrast", "lenet", "iga"}: {1e-5, 15000, []float64{17.47, 30.27, 54.33, 57.96, 31.49}},
	{"letters", "bias", "mlp", "erm"}:       {0, 0, []float64{21.05, 36.48, 36.69, 42.42}},
	{"letters", "bias", "mlp", "irm"}:       {1e-5, 10000, []float64{17.40, 30.49, 30.78, 37.05}},
	{"letters", "bias", "mlp", "rex"}:       {1e-1, 10000, []float64{15.39, 27.73, 27.83, 34.42}},
	{"letters", "bias", "mlp", "iga"}:       {1, 10000, []float64{15.42, 26.91, 27.08, 33.28}},
	{"letters", "bias", "lenet", "erm"}:     {0, 0, []float64{13.68, 21.84, 22.25, 28.27}},
	{"letters", "bias", "lenet", "irm"}:     {1e-6, 15000, []float64{13.48, 22.34, 22.59, 28.89}},
	{"letters", "bias", "lenet", "rex"}:     {1e-1, 15000, []float64{13.36, 22.46, 22.69, 28.76}},
	{"letters", "bias", "lenet", "iga"}:     {1e-3, 15000, []float64{14.74, 21.69, 21.98, 27.91}},
}
