import pytest
from shop.models import Book, Shelf
from shop.schema import schema


@pytest.fixture
def library(db):
    shelves = Shelf.objects.bulk_create(Shelf(name=f"s{n}") for n in range(40))
    Book.objects.bulk_create(Book(shelf=s, title=f"b{n}") for s in shelves for n in range(2))


def test_names(library):
    assert len(schema.execute_sync("{ shelves { name } }").data["shelves"]) == 40


def test_available(library):
    result = schema.execute_sync("{ shelves { name available { title } } }")
    assert [len(s["available"]) for s in result.data["shelves"]] == [2] * 40
