"""What every other layer uses: errors, results, languages and bundles."""
