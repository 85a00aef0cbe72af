"""What the processes of the product share: their settings, logging, start and clocks."""
