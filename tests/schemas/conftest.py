from pathlib import Path

import pytest

from lab.cluster import load


@pytest.fixture(scope="session")
def widget_file():
    return Path(__file__).with_name("widget.yaml")


@pytest.fixture
def widget_crd(widget_file):
    return load(widget_file)[0]


@pytest.fixture
def widget(widget_file):
    return load(widget_file)[1]
