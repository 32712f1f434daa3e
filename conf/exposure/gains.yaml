# @package train
# Each render is scaled, channel by channel, to the brightness of its photo.
exposure: gains
