"""The `radio` section of a scenario."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from cosim_network.radio.path_loss import MODELS
from cosim_network.settings import Settings
from cosim_network.vehicle_classes import VehicleClass
from cosim_network.workload.settings import DeviceKind


def _names_a_model(name: str) -> str:
    if name not in MODELS and ".py:" not in name:
        raise ValueError(f"unknown path loss {name!r}; choose {', '.join(MODELS)} or file.py:function")
    return name


PathLossName = Annotated[str, AfterValidator(_names_a_model)]


class SidelinkSettings(Settings):
    """Links between devices, over which they compute for each other. Power, antennas, noise, the least SINR, line of
    sight, shadowing and fading are as in `radio`."""

    devices: list[Literal[DeviceKind, VehicleClass]] = ["vehicle"]
    """The devices that may send tasks to a peer, named as in a task type."""
    helpers: list[Literal[DeviceKind, VehicleClass]] = ["vehicle"]
    """The devices that take tasks from others."""
    peers: int = Field(4, ge=1, le=64)
    """How many of the nearest helpers are offered for each task."""
    range_m: float = Field(150.0, ge=10, le=100_000)
    """The longest link. Senders in a square of this side share one channel."""
    frequency_hz: float = Field(5.9e9, ge=1e6)
    """The carrier frequency."""
    bandwidth_hz: float = Field(10e6, gt=0)
    """The width of each of the four channels."""
    efficiency: float = Field(0.4, gt=0, le=1)
    """The share of the Shannon rate that a transfer gets."""
    path_loss: PathLossName = "tr37885_urban"
    """A model that `cosim list` names, or your own `file.py:function`."""
    interference: bool = True
    """Whether squares on the same channel disturb each other."""
    after_parting: Literal["relay", "fail"] = "relay"
    """What happens to a result whose device is out of reach. With relay, it goes through the sites. With fail, the task
    is dropped."""


class RadioSettings(Settings):
    """How positions become link rates. The defaults are free space, with no randomness."""

    technology: str = ""
    """A note for readers on the technology and band. It changes nothing."""
    update_interval_s: float | None = Field(0.1, ge=0.001, le=3600)
    """The time between updates of the links. With null, they are updated once a step."""
    frequency_hz: float = Field(5.9e9, ge=1e6)
    """The carrier frequency."""
    bandwidth_hz: float = Field(20e6, gt=0)
    """The width of an RSU's band."""
    base_station_bandwidth_hz: float | None = Field(None, gt=0)
    """The width of a base station's band. With null, it equals an RSU's."""
    sharing: Literal["dedicated", "shared", "split"] = "shared"
    """With dedicated, each device has a whole band. With shared, the devices that are uploading share their cell's
    band. With split, each of a step's uploaders keeps its slice for the whole step."""
    access: Literal["serving", "direct"] = "serving"
    """With serving, uploads go to the serving site and then over the backhaul. With direct, they go straight to the
    server's site."""
    links: int = Field(4, ge=1)
    """How many of its nearest RSUs a device considers."""
    channels: int | None = Field(None, ge=1, le=1_000_000)
    """If given, each site has this many OFDMA channels. An offloaded application holds one until its uploads end. One
    that gets none runs on its device."""
    channel_devices: list[DeviceKind] = ["vehicle", "pedestrian", "field"]
    """The kinds of devices that need such a channel."""

    device_power_w: float = Field(0.2, gt=0)
    """A device's transmit power, unless an action sets another."""
    max_device_power_w: float | None = Field(None, gt=0)
    """The highest power that an action can set. With null, it is `device_power_w`."""
    site_power_w: float = Field(1.0, gt=0)
    """The transmit power of an RSU or base station."""
    cloud_link_power_w: float = Field(0.0, ge=0)
    """The power at which a site sends a task on to the cloud."""
    antenna_gain_db: float = 0.0
    """The gain of a link's two antennas together."""
    noise_density_dbm_hz: float = Field(-174.0, lt=0)
    """The thermal noise per hertz."""
    noise_figure_db: float = Field(5.0, ge=0)
    """The noise that a receiver adds."""
    device_height_m: float = Field(1.5, ge=0)
    """The height of a device's antenna."""
    rsu_height_m: float = Field(5.0, ge=0)
    """The height of an RSU's antenna."""
    base_station_height_m: float = Field(25.0, ge=0)
    """The height of a base station's antenna."""

    rsu_range_m: float = Field(200.0, gt=0)
    """How far an RSU reaches on the ground."""
    base_station_range_m: float = Field(1500.0, gt=0)
    """How far a base station reaches on the ground."""
    min_snr_db: float | None = -5.0
    """A link whose SINR before fading is below this is unusable. With null, there is no limit."""
    max_spectral_efficiency_bps_hz: float | None = Field(None, gt=0)
    """If given, this caps the Shannon rate per hertz, before the next two factors."""
    uplink_efficiency: float = Field(1.0, gt=0, le=1)
    """The share of the Shannon rate that an upload gets. 3GPP TR 36.942 has 0.4."""
    downlink_efficiency: float = Field(1.0, gt=0, le=1)
    """The share of the Shannon rate that a result gets. 3GPP TR 36.942 has 0.6."""

    path_loss: PathLossName = "friis"
    """A model that `cosim list` names, or your own `file.py:function`."""
    base_station_path_loss: PathLossName | None = None
    """The model for links to base stations. With null, it is `path_loss`."""
    reference_loss_db: float | None = Field(None, ge=0)
    """The loss at 1 m in the model log_distance. With null, it is that of free space."""
    path_loss_exponent: float = Field(2.7, gt=0)
    """The exponent of the model log_distance."""

    line_of_sight: Literal["always", "buildings", "probability"] = "always"
    """With always, nothing blocks a path. With probability, each place has the standard's chance of a clear path. With
    buildings, the map's buildings block paths, and a map without any uses probability."""
    building_height_m: float = Field(20.0, gt=0)
    """The height of buildings for which the map gives none."""
    wall_loss_db: float = Field(9.0, ge=0)
    """The loss for each wall, in the models friis, log_distance and two_ray."""
    indoor_loss_db_per_m: float = Field(0.4, ge=0)
    """The loss inside buildings, in the same three models."""

    shadowing: bool = False
    """Whether each site has a fixed random field of log-normal shadowing."""
    shadowing_sigma_db: float | None = Field(None, ge=0)
    """Its standard deviation. With null, it is the standard's, or else 4 dB."""
    shadowing_decorrelation_m: float | None = Field(None, gt=0)
    """The distance at which its correlation falls to 1/e. With null, it is the standard's, or else 10 m."""
    fading: Literal["none", "rayleigh", "rician"] = "none"
    """The fast fading: none, rayleigh or rician. Without line of sight, rician becomes rayleigh."""
    fading_block_s: float | None = Field(None, ge=0.001)
    """How long one draw of the fading holds. With null, a link has its mean rate over the fading, or under slotted
    timing one draw a step."""
    rician_k_db: float = Field(9.0, le=30)
    """The power of the direct ray over that of the scattered ones, for rician fading."""

    interference: bool = False
    """Whether uploads disturb the other cells on their channel."""
    interference_window_s: float = Field(1.0, gt=0)
    """The time constant over which a site averages interference."""
    reuse_channels: int = Field(3, ge=1)
    """How many separate bands the RSUs are spread over. Base stations have as many again."""

    handover_hysteresis_db: float = Field(0.0, ge=0)
    """A device changes RSU when another is stronger by more than this."""
    handover_filter_s: float = Field(0.0, ge=0)
    """The time constant over which a device averages each site's strength."""
    handover_trigger_s: float = Field(0.0, ge=0)
    """How long the other RSU must stay stronger."""
    handover_interruption_s: float = Field(0.0, ge=0)
    """How long a device cannot transmit after a change of site."""

    @model_validator(mode="after")
    def _models_fit_together(self) -> Self:
        if self.device_power_w > (self.max_device_power_w or self.device_power_w):
            raise ValueError("device_power_w must not be above max_device_power_w")
        if self.interference and self.sharing == "dedicated":
            raise ValueError("dedicated channels do not interfere; set sharing to shared or split")
        names = (self.path_loss, self.base_station_path_loss or self.path_loss)
        for name, height in zip(names, ("rsu_height_m", "base_station_height_m"), strict=True):
            lowest_m = min(self.device_height_m, getattr(self, height))
            if name in MODELS and lowest_m <= (limit_m := MODELS[name].heights_above_m):
                raise ValueError(f"{name} needs device_height_m and {height} above {limit_m:g} m")
        ignore_sight = all(name in MODELS and not MODELS[name].knows_blockage for name in names)
        if self.line_of_sight == "probability" and ignore_sight:
            raise ValueError(
                f"line_of_sight: probability needs a formula for blocked paths, which {self.path_loss} "
                "lacks; choose a 3GPP path loss, or line_of_sight: buildings"
            )
        return self
