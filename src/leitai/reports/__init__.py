"""Static charts, and the HTML or PDF report that contains them."""
