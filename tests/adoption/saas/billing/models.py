from django.db import models


class Tenant(models.Model):
    name = models.CharField(max_length=50, unique=True)
    joined = models.DateField()
    left = models.DateField(null=True)
    welcomed = models.BooleanField(default=False)


class Usage(models.Model):
    tenant = models.ForeignKey(Tenant, models.CASCADE)
    at = models.DateTimeField()
    amount = models.DecimalField(max_digits=10, decimal_places=2)


class Invoice(models.Model):
    tenant = models.ForeignKey(Tenant, models.CASCADE)
    month = models.DateField()
    days = models.IntegerField()
    total = models.DecimalField(max_digits=10, decimal_places=2)
