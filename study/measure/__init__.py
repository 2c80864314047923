"""From cells to samples: prepare, verify, try, plan and measure rounds."""
