"""Which part of a bearing is damaged, from the lines of its envelope spectra."""
