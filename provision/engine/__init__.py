"""The loop: observe, plan one wave, execute it, and again."""
