"""What may leave a user's folder. `selection.select` decides; the other modules recognise what may not."""
