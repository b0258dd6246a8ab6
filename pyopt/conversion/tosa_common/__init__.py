"""The builder and the driver that the conversions of the tosa dialect share."""
