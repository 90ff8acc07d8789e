"""Check, run, score and convert Darknet models.

The names in `__init__.pyi` are the public interface; every submodule is private. They are imported
on first use, so that reading a cfg never loads NumPy.
"""

__version__ = "0.3.0"


def __getattr__(name: str) -> object:
    """Hands over to lazy-loader. Even that waits, since the command cannot catch Ctrl-C yet."""
    import lazy_loader

    find, _, names = lazy_loader.attach_stub(__name__, __file__)
    globals().update(__getattr__=find, __all__=names)
    return names if name == "__all__" else find(name)


def __dir__() -> list[str]:
    from darkcli import __all__

    return [*__all__, "__version__"]
