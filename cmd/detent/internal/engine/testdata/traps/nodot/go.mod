module myapp

go 1.27
