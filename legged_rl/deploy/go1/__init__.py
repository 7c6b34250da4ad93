"""Running an export on a Go1, through the LCM bridge of walk-these-ways."""
