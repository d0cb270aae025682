from contextlib import contextmanager

import pytest

import frazil


@contextmanager
def fails(sqlstate, *fragments):
    """Expect an Error whose SQLSTATE starts with `sqlstate`, and whose text holds every fragment."""
    with pytest.raises(frazil.Error) as caught:
        yield caught
    assert caught.value.sqlstate.startswith(sqlstate), f"{caught.value.sqlstate}: {caught.value}"
    for fragment in fragments:
        assert str(fragment) in str(caught.value)
