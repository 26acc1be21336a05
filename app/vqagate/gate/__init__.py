"""Sample, score, decide. The service, the CLI and the evaluation all go through here."""
