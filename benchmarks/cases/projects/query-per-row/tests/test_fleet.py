import pytest
from fleet.models import Tanker, Truck, Vehicle


@pytest.fixture
def fleet(db):
    for number in range(20):
        Truck.objects.create(plate=f"T{number}", tonnes=7)
        Tanker.objects.create(plate=f"K{number}", tonnes=20, litres=9000)


def test_every_vehicle_is_listed(fleet):
    assert len(list(Vehicle.objects.all())) == 40


def test_the_load_of_all_trucks(fleet):
    assert sum(truck.tonnes for truck in Truck.objects.all()) == 540
