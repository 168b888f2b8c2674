"""Ways to solve a program. Each yields answers until the certificate accepts one."""
