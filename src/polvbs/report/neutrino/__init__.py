"""The records, plots and page of a comparison of reconstruction methods."""
