"""The error that the sample scripts report as one line and exit status 2."""


class InputError(Exception):
    """An option, a model or a picture that the user gave cannot be used."""
