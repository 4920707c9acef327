"""The stored baselines. This package is a results directory, with a release number."""

# Raise it when a release changes the stored runs. The printed version also holds their digest.
RELEASE = 1
