module github.com/holdfast/holdfast/tools/kernelgen

go 1.26.0
