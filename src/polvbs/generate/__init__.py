"""PDFs, phase space, adaptive sampling and processes."""
