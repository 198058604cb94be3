"""Small trained artefacts. README.md has the command that rebuilds each."""
