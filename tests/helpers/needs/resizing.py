"""What the sweep over all transforms must know about `Resize`."""

from needs import Needs

# With aligned corners, 76 to 51 columns is a step of exactly 1.5. Every other centre then falls midway
# between two pixels, where no nearest rule is without bias.
NEEDS = {"Resize": Needs(arguments={"size": (52, 52)})}
