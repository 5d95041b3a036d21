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
    """The devices that take tasks from others, whether they move or are parked."""
    peers: int = Field(4, ge=1, le=64)
    """How many of the nearest helpers are offered for each task."""
    range_m: float = Field(150.0, ge=10, le=100_000)
    """Distance beyond which two devices are apart. It is also the side of a zone, whose senders share one channel."""
    frequency_hz: float = Field(5.9e9, ge=1e6)
    """Carrier frequency."""
    bandwidth_hz: float = Field(10e6, gt=0)
    """Width of each of the four channels. The default fills one 40 MHz carrier of 5G NR's band n47."""
    efficiency: float = Field(0.4, gt=0, le=1)
    """The share of the Shannon rate that a transfer gets."""
    path_loss: PathLossName = "tr37885_urban"
    """A model that `cosim list` names, or your own file.py:function."""
    interference: bool = True
    """Zones on one channel disturb each other."""
    after_parting: Literal["relay", "fail"] = "relay"
    """When a result is ready and its device is out of reach, the peer sends it back through the sites, or the task
    is dropped."""


class RadioSettings(Settings):
    """How positions become link rates. The defaults are free space, with no randomness."""

    technology: str = ""
    """The radio technology and band that these settings describe, for readers. It changes nothing."""
    update_interval_s: float | None = Field(0.1, ge=0.001, le=3600)
    """Time between updates of the links, on positions between SUMO's steps. null updates them once a step."""
    frequency_hz: float = Field(5.9e9, ge=1e6)
    """Carrier frequency."""
    bandwidth_hz: float = Field(20e6, gt=0)
    """Width of an RSU's band."""
    base_station_bandwidth_hz: float | None = Field(None, gt=0)
    """Width of a base station's band; null for the same as an RSU's."""
    sharing: Literal["dedicated", "shared", "split"] = "shared"
    """dedicated: each device has a whole band of its own. shared: a cell's band is time-shared among the
    devices uploading at each instant. split: it is divided among a step's uploaders for the whole step."""
    access: Literal["serving", "direct"] = "serving"
    """serving: upload to the serving site, then over the backhaul. direct: straight to the server's site."""
    links: int = Field(4, ge=1)
    """How many of its nearest RSUs a device considers."""
    channels: int | None = Field(None, ge=1, le=1_000_000)
    """OFDMA channels at each site; null is no limit. An offloaded application takes one of its serving site's,
    by priority, and keeps it until its uploads end. One that gets none runs on its device."""
    channel_devices: list[DeviceKind] = ["vehicle", "pedestrian", "field"]
    """The classes of devices that need one of the channels. The others upload without."""

    device_power_w: float = Field(0.2, gt=0)
    """Transmit power of a device, unless an action sets another."""
    max_device_power_w: float | None = Field(None, gt=0)
    """The most that a device can send with, to which an action's power is capped; null for device_power_w."""
    site_power_w: float = Field(1.0, gt=0)
    """Transmit power of an RSU or base station."""
    cloud_link_power_w: float = Field(0.0, ge=0)
    """Power at which a site sends a task on to the cloud. It counts towards the task's energy."""
    antenna_gain_db: float = 0.0
    """Gain of both antennas of a link together."""
    noise_density_dbm_hz: float = Field(-174.0, lt=0)
    """Thermal noise per hertz."""
    noise_figure_db: float = Field(5.0, ge=0)
    """Noise that a receiver adds."""
    device_height_m: float = Field(1.5, ge=0)
    """Height of a device's antenna."""
    rsu_height_m: float = Field(5.0, ge=0)
    """Height of an RSU's antenna."""
    base_station_height_m: float = Field(25.0, ge=0)
    """Height of a base station's antenna."""

    rsu_range_m: float = Field(200.0, gt=0)
    """Distance on the ground beyond which an RSU serves nobody."""
    base_station_range_m: float = Field(1500.0, gt=0)
    """Distance on the ground beyond which a base station serves nobody."""
    min_snr_db: float | None = -5.0
    """A link is unusable when its SINR, with interference and before fading, is below this; null for no limit."""
    max_spectral_efficiency_bps_hz: float | None = Field(None, gt=0)
    """Cap on the Shannon rate per hertz, before the two factors below; null for none."""
    uplink_efficiency: float = Field(1.0, gt=0, le=1)
    """The share of the Shannon rate that an upload gets. 3GPP TR 36.942 has 0.4."""
    downlink_efficiency: float = Field(1.0, gt=0, le=1)
    """The share of the Shannon rate that a result gets. 3GPP TR 36.942 has 0.6."""

    path_loss: PathLossName = "friis"
    """A model that `cosim list` names, such as log_distance or tr38901_umi, or your own file.py:function."""
    base_station_path_loss: PathLossName | None = None
    """The model for links to base stations; null for the same as path_loss."""
    reference_loss_db: float | None = Field(None, ge=0)
    """log_distance: the loss at 1 m; null for that of free space."""
    path_loss_exponent: float = Field(2.7, gt=0)
    """log_distance: received power falls with this power of distance."""

    line_of_sight: Literal["always", "buildings", "probability"] = "always"
    """always: nothing blocks a path. probability: the standard's chance of a clear path, fixed per place.
    buildings: the map's buildings block paths; on a map without any, as probability."""
    building_height_m: float = Field(20.0, gt=0)
    """Height of the buildings whose height the map does not give. A path that rises above a roof is clear."""
    wall_loss_db: float = Field(9.0, ge=0)
    """Loss per wall crossed, for friis, log_distance and two_ray. Other models have a formula for it."""
    indoor_loss_db_per_m: float = Field(0.4, ge=0)
    """Loss per metre inside buildings, for the same models as wall_loss_db."""

    shadowing: bool = False
    """Log-normal shadowing, as a fixed random field over the ground around each site."""
    shadowing_sigma_db: float | None = Field(None, ge=0)
    """Its standard deviation; null for the standard's, or 4 dB for a model without one."""
    shadowing_decorrelation_m: float | None = Field(None, gt=0)
    """Distance over which its correlation falls to 1/e; null for the standard's, or else 10 m."""
    fading: Literal["none", "rayleigh", "rician"] = "none"
    """Fast fading. rician falls back to rayleigh without line of sight."""
    fading_block_s: float | None = Field(None, ge=0.001)
    """Time for which one draw of the fading holds. null gives each link its mean rate over the fading, except
    under slotted timing, where a draw holds for a step."""
    rician_k_db: float = Field(9.0, le=30)
    """rician: power of the direct ray over that of the scattered ones."""

    interference: bool = False
    """Uploads in one cell disturb the other cells on its channel."""
    interference_window_s: float = Field(1.0, gt=0)
    """Time constant over which a site averages the interference that it hears."""
    reuse_channels: int = Field(3, ge=1)
    """Channels, each a whole band wide, that cells are spread over. Base stations have as many again."""

    handover_hysteresis_db: float = Field(0.0, ge=0)
    """A device changes RSU when another is stronger by more than this."""
    handover_filter_s: float = Field(0.0, ge=0)
    """Time constant over which a device averages the strength of each site before it compares them."""
    handover_trigger_s: float = Field(0.0, ge=0)
    """Time for which another RSU must stay stronger before the device changes to it."""
    handover_interruption_s: float = Field(0.0, ge=0)
    """Time after a change of site in which a device cannot transmit."""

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
