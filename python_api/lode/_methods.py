class Methods:
    """The functions of `lode.tensor` that compute on a Variable, as its methods and operators.

    They need Variable, so `lode.tensor` adds them when it is imported. The build declares them for
    editors and type checkers in _methods.pyi.
    """
