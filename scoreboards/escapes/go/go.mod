module specimen

go 1.22
