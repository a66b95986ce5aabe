"""Worker processes that each run the whole Service, and the front that deals calls to them."""
