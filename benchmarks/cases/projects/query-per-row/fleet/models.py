from django.db import models
from polymorphic.models import PolymorphicModel


class Vehicle(PolymorphicModel):
    plate = models.CharField(max_length=10)


class Truck(Vehicle):
    tonnes = models.IntegerField()


class Tanker(Truck):
    litres = models.IntegerField()
