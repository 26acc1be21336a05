"""An uncertainty gate for surgical visual question answering.

The public Python interface is `vqagate.scoring`. Every other module is internal.
"""

NOTICE = "Research software, not a medical device. Do not use it to make clinical decisions."
