"""The one error that means "the user can fix this"."""


class InputError(ValueError):
    """Bad data, settings or paths. The command line prints the message alone and exits with status 2."""


class Declined(InputError):
    """A step found that it doesn't suit these rows. Where there are other candidates, the job goes on without it."""
